;;; org-agent-review.el --- Accept, change or reject what the agent proposes -*- lexical-binding: t -*-

;;; Commentary:

;; This file has the command `org-agent-review' and its buffer.
;;
;; One buffer shows the waiting proposals.  Each is decided afresh for it, so
;; its diff is of the files as they are now, and what the user accepts is
;; exactly the plan that is shown.

;;; Code:

(require 'cl-lib)
(require 'diff-mode)
(require 'text-property-search)
(require 'org-agent-commands)
(require 'org-agent-core)
(require 'org-agent-outdated)
(require 'org-agent-place)
(require 'org-agent-proposals)
(require 'org-agent-request)
(require 'org-agent-section)
(require 'org-agent-ui)

(defconst org-agent-review--buffer "*org-agent review*"
  "The name of the review buffer.")

(defvar-local org-agent-review--shown nil
  "The proposals in the buffer, as the kernel last examined them.")

(defvar-local org-agent-review--open nil
  "The ids of the proposals whose details are shown.")

(defvar-local org-agent-review--marked nil
  "The ids of the proposals that are marked.")

(defvar-local org-agent-review--unfolded nil
  "The files of big proposals that are shown in full, as (ID NAME...).")

(defvar-local org-agent-review--dropping nil
  "The edits of big proposals that the kernel has yet to drop, as (ID NUMBER...).")

(defvar-local org-agent-review--failures nil
  "Why the last attempt to accept failed, as (ID . TEXT).")

(defconst org-agent-review--near 12
  "How many proposals on each side of point are kept examined.")

(defvar-local org-agent-review--examined nil
  "The state of the examining, as (BUSY ID...).
BUSY means that a request is under way.  The ids are those of the proposals
sent to the kernel since the last change.")

(defvar org-agent-review-failed-functions nil
  "Functions called with a proposal as it now stands, and why accepting it failed.")

(defvar-local org-agent-review-elsewhere-function nil
  "The function that returns the proposal that is meant when none is at point.")

;;;; Drawing

(defun org-agent-review--insert-proposal (proposal)
  "Insert PROPOSAL as one section."
  (let ((id (plist-get proposal :id)))
    (org-agent-section-insert proposal
                              :failure (cdr (assoc id org-agent-review--failures))
                              :folded (not (member id org-agent-review--open))
                              :marked (member id org-agent-review--marked)
                              :unfolded (cdr (assoc id org-agent-review--unfolded))
                              :dropping (cdr (assoc id org-agent-review--dropping)))))

(defun org-agent-review--starts ()
  "Return (ID . POSITION) for the start of each section."
  (let ((position (point-min)) starts)
    (while position
      (when-let* ((proposal (get-text-property position 'org-agent-proposal)))
        (push (cons (plist-get proposal :id) position) starts))
      (setq position (next-single-property-change position 'org-agent-proposal)))
    (nreverse starts)))

(defun org-agent-review--draw-one (proposal start)
  "Draw PROPOSAL in place of the section at START, and return by how much it grew."
  (let ((size (buffer-size)))
    (goto-char start)
    (delete-region start (next-single-property-change start 'org-agent-proposal nil (point-max)))
    (org-agent-review--insert-proposal proposal)
    (- (buffer-size) size)))

(defun org-agent-review--spot ()
  "Return (NAME . LINE) if point is in a file of a big proposal.
LINE is the text of the line at point."
  (when-let* ((file (get-text-property (point) 'org-agent-file)))
    (cons (plist-get file :name)
          (buffer-substring-no-properties (line-beginning-position) (line-end-position)))))

(defun org-agent-review--return-to (spot start)
  "Go back to SPOT, from `org-agent-review--spot', in the section at START.
Lines above it may have gone, and the next key must meet the same edit."
  (unless (equal spot (org-agent-review--spot))
    (when-let* ((end (next-single-property-change start 'org-agent-proposal nil (point-max)))
                (match (save-excursion
                         (goto-char start)
                         (text-property-search-forward
                          'org-agent-file (car spot)
                          (lambda (name file) (equal name (plist-get file :name))))))
                ((< (prop-match-beginning match) end)))
      (let ((line (save-excursion
                    (goto-char (prop-match-beginning match))
                    (and (search-forward (concat "\n" (cdr spot) "\n") (prop-match-end match) t)
                         (1+ (match-beginning 0))))))
        (when (or line (not (equal (car spot) (car (org-agent-review--spot)))))
          (goto-char (or line (prop-match-beginning match))))))))

(defun org-agent-review--erase (gone starts)
  "Delete the sections of the proposals GONE.
STARTS is from `org-agent-review--starts'."
  (let ((ids (mapcar (lambda (proposal) (plist-get proposal :id)) gone))
        (end (point-max)))
    (pcase-dolist (`(,id . ,start) (reverse starts))
      (when (member id ids) (delete-region start end))
      (setq end start))))

(defun org-agent-review--draw (&optional only gone)
  "Draw the proposals, or ONLY that one, or just take away those that are GONE.
Point stays on its own, or goes to the one that took its place."
  (let* ((inhibit-read-only t)
         (old (org-agent-review--starts))
         (here (assoc (plist-get (get-text-property (point) 'org-agent-proposal) :id) old))
         (lines (and here (count-lines (cdr here) (line-beginning-position))))
         (spot (org-agent-review--spot))
         (index (or (seq-position old here) 0))
         (window (get-buffer-window nil t))
         (top (and window (window-start window))))
    (if-let* ((section (and only (member (assoc (plist-get only :id) old) old))))
        (let ((growth (org-agent-review--draw-one only (cdar section))))
          (when (and top (cdr section) (>= top (cdadr section))) (cl-incf top growth)))
      (if gone (org-agent-review--erase gone old)
        (erase-buffer)
        (mapc #'org-agent-review--insert-proposal org-agent-review--shown))
      (unless org-agent-review--shown (org-agent-section-line "Nothing is waiting." 'shadow)))
    (let* ((new (org-agent-review--starts))
           (same (assoc (car here) new)))
      (goto-char (or (cdr (or same (nth index new) (car (last new)))) (point-min)))
      (when same
        (forward-line lines)
        (unless (equal (car same) (plist-get (get-text-property (point) 'org-agent-proposal) :id))
          (goto-char (cdr same)))
        (when spot (org-agent-review--return-to spot (cdr same)))))
    (when window
      (set-window-start window (save-excursion (goto-char (min top (point)))
                                               (line-beginning-position))
                        t)
      (set-window-point window (point)))
    (set-buffer-modified-p nil)))

(defun org-agent-review--show (examined)
  "Show the proposal EXAMINED in place of the one with its id."
  (when-let* ((buffer (get-buffer org-agent-review--buffer)))
    (with-current-buffer buffer
      (setq org-agent-review--shown
            (mapcar (lambda (old)
                      (if (equal (plist-get old :id) (plist-get examined :id)) examined old))
                    org-agent-review--shown))
      (org-agent-review--draw examined))))

(defun org-agent-review--bare (proposal)
  "Return PROPOSAL without the diffs that the kernel has added for the review."
  (plist-put (plist-put (copy-sequence proposal) :diff nil) :files nil))

(defun org-agent-review-request (method proposal arguments &optional then failed)
  "Call METHOD in the kernel on PROPOSAL with ARGUMENTS, and then THEN or FAILED.
A big plan gets more time, as does Emacs for applying it."
  (org-agent-request method (cl-list* :proposal (org-agent-review--bare proposal) arguments)
                     then failed (+ 300 (length (plist-get proposal :summary)))))

(defun org-agent-review--request-now (method proposal &rest arguments)
  "Return the value of METHOD in the kernel on PROPOSAL with ARGUMENTS."
  (org-agent-link-require-kernel)
  (org-agent-link-wait (apply-partially #'org-agent-review-request method proposal arguments)))

(defun org-agent-review--examine ()
  "Have the kernel decide the proposals near point afresh, one at a time."
  (when-let* ((round org-agent-review--examined)
              ((and (not (car round)) (eq org-agent-link-state 'ready) (get-buffer-window nil t)))
              ;; While all are accepted, each would be examined after each of the others.
              ((not (cdr org-agent-proposals-accepting)))
              (shown org-agent-review--shown)
              (here (or (seq-position shown (get-text-property (point) 'org-agent-proposal) #'eq) 0))
              (proposal (seq-find (lambda (near) (not (member (plist-get near :id) (cdr round))))
                                  (append (seq-take (nthcdr here shown) org-agent-review--near)
                                          (last (seq-take shown here) org-agent-review--near))))
              (buffer (current-buffer)))
    (setcar round t)
    (push (plist-get proposal :id) (cdr round))
    (org-agent-review-request
     'examine proposal nil
     (lambda (examined)
       (when (and (buffer-live-p buffer)
                  (eq round (buffer-local-value 'org-agent-review--examined buffer)))
         (setcar round nil)
         (org-agent-review--show examined)
         (with-current-buffer buffer (org-agent-review--examine)))))))

(defvar org-agent-review--amended nil
  "The id of a proposal that is being stored as the kernel has just examined it.")

(defun org-agent-review--update ()
  "If there is a review buffer, show in it what waits now."
  (when-let* ((buffer (get-buffer org-agent-review--buffer)))
    (with-current-buffer buffer
      (let* ((name (lambda (proposal) (cons (plist-get proposal :id) (plist-get proposal :key))))
             (before org-agent-review--shown)
             (old (mapcar (lambda (shown) (cons (funcall name shown) shown)) before))
             (now (mapcar (lambda (proposal) (or (cdr (assoc (funcall name proposal) old)) proposal))
                          (org-agent-proposals)))
             (gone (seq-remove (lambda (shown) (memq shown now)) before)))
        (when (and now (not (cdr now)) (not (assoc (funcall name (car now)) old)))
          (cl-pushnew (plist-get (car now) :id) org-agent-review--open :test #'equal))
        (setq org-agent-review--shown now)
        (org-agent-review--draw
         nil (and (equal now (seq-remove (lambda (shown) (memq shown gone)) before)) gone))
        (setq org-agent-review--examined (list nil org-agent-review--amended))
        (org-agent-review--examine)))))

(defun org-agent-review--store (amended)
  "Show and keep the proposal AMENDED, in place of the one with its id."
  (let ((org-agent-review--amended (plist-get amended :id)))
    (setq org-agent-review--failures
          (assoc-delete-all org-agent-review--amended org-agent-review--failures))
    (org-agent-review--show amended)
    (org-agent-proposals-replace amended)))

;;;; Dropping edits from a big proposal

;; Deciding a big plan takes seconds, so the user goes on meanwhile.  The edits
;; are marked at once, and those marked during one request go with the next.

(defun org-agent-review--find (id)
  "Return the shown proposal with ID, or nil."
  (seq-find (lambda (shown) (equal (plist-get shown :id) id)) org-agent-review--shown))

(defun org-agent-review--send-drops (proposal)
  "Have the kernel decide PROPOSAL without the edits that are marked to go."
  (let* ((buffer (current-buffer))
         (sent (cdr (assoc (plist-get proposal :id) org-agent-review--dropping)))
         (finish (lambda (failure &optional amended)
                   (when (buffer-live-p buffer)
                     (with-current-buffer buffer
                       (org-agent-review--finish-drops proposal sent failure amended))))))
    (org-agent-review-request
     'examine proposal `(:change (:drop ,sent))
     (lambda (amended)
       ;; From one that is denied already, the edits at fault may be dropped one by one.
       (funcall finish (and (equal (plist-get amended :verdict) "deny")
                            (not (equal (plist-get proposal :verdict) "deny"))
                            (string-join (plist-get amended :reasons) "; "))
                amended))
     finish)))

(defun org-agent-review--finish-drops (proposal sent failure amended)
  "Take the answer to dropping the edits SENT from PROPOSAL: FAILURE, or AMENDED."
  (let* ((id (plist-get proposal :id))
         (same (equal (plist-get (org-agent-review--find id) :key) (plist-get proposal :key)))
         (later (cl-loop for edit in (and same (cdr (assoc id org-agent-review--dropping)))
                         unless (memql edit sent)
                         collect (- edit (if failure 0 (cl-count edit sent :test #'>))))))
    (setf (alist-get id org-agent-review--dropping nil t #'equal) later)
    (cond ((not same))
          (failure (push (cons id (concat "that cannot be dropped: " failure))
                         org-agent-review--failures)
                   (org-agent-review--draw (org-agent-review--find id))
                   (message "That cannot be dropped: %s" failure))
          (t (org-agent-review--store amended)))
    (when later (org-agent-review--send-drops (org-agent-review--find id)))))

(defun org-agent-review--drop-soon (proposal edits)
  "Mark the EDITS of the big PROPOSAL, given by number, and have them dropped."
  (org-agent-link-require-kernel)
  (let* ((id (plist-get proposal :id))
         (marked (cdr (assoc id org-agent-review--dropping))))
    (setf (alist-get id org-agent-review--dropping nil t #'equal)
          (delete-dups (append edits marked nil)))
    (org-agent-review--draw proposal)
    (goto-char (if (get-text-property (point) 'org-agent-edit) (line-beginning-position 2)
                 (next-single-property-change (point) 'org-agent-file nil (point-max))))
    (unless marked (org-agent-review--send-drops proposal))))

(defun org-agent-review--check-settled ()
  "Signal a `user-error' while edits are being dropped from a plan."
  (when-let* ((buffer (get-buffer org-agent-review--buffer))
              ((buffer-local-value 'org-agent-review--dropping buffer)))
    (user-error "Edits are still being dropped; try again in a moment")))

;;;; Commands

(defun org-agent-review-at-point ()
  "Return the proposal at point."
  (or (get-text-property (if (eobp) (max (point-min) (1- (point))) (point)) 'org-agent-proposal)
      (and org-agent-review-elsewhere-function (funcall org-agent-review-elsewhere-function))
      (user-error "There is no proposal here")))

(defun org-agent-review--waits-p (id)
  "Return non-nil if the proposal ID still waits."
  (seq-some (lambda (proposal) (equal (plist-get proposal :id) id)) (org-agent-proposals)))

(defun org-agent-review--files-one-of-p (members proposal)
  "Return non-nil if the first edit of PROPOSAL is to refile one of MEMBERS."
  (let ((edit (car (org-agent-proposals-edits proposal))))
    (and (equal (plist-get edit :op) "refile")
         (org-agent-proposals-member-p (plist-get edit :target) members))))

(defun org-agent-review--without-members (proposals)
  "Return PROPOSALS without those for an entry that a project among them takes."
  (if-let* ((members (seq-mapcat #'org-agent-proposals-members proposals)))
      (seq-remove (apply-partially #'org-agent-review--files-one-of-p members) proposals)
    proposals))

(defun org-agent-review--accept (proposal &optional then)
  "Apply PROPOSAL, and call THEN when that is over, with why it failed or nil."
  (let* ((id (plist-get proposal :id))
         (finish
          (lambda (failure &optional examined)
            (setq org-agent-proposals-accepting (remove id org-agent-proposals-accepting))
            ;; The kernel may have died after Emacs applied the plan.
            (unless (and failure (org-agent-review--waits-p id)) (setq failure nil))
            (when-let* (((and failure t)) (buffer (get-buffer org-agent-review--buffer)))
              (with-current-buffer buffer (push (cons id failure) org-agent-review--failures))
              (org-agent-review--show (or examined proposal)))
            (when failure
              (run-hook-with-args 'org-agent-review-failed-functions (or examined proposal) failure))
            (when (and failure org-agent-link-state) (message "Not done: %s" failure))
            (when-let* (((not failure)) (members (org-agent-proposals-members proposal)))
              (org-agent-proposals-withdraw
               (seq-filter (lambda (other) (org-agent-review--files-one-of-p members other))
                           (org-agent-proposals))))
            (when then (funcall then failure)))))
    (cl-pushnew id org-agent-proposals-accepting :test #'equal)
    (org-agent-review-request
     'accept proposal nil
     (lambda (result)
       (when-let* ((unsaved (plist-get result :unsaved)))
         (message "Done.  Not saved yet: %s" (org-agent-ui-some unsaved)))
       (funcall finish
                (and (not (member (plist-get result :status) '("applied" "duplicate")))
                     (string-join (plist-get result :reasons) "; "))
                (plist-get result :proposal)))
     finish)))

(defun org-agent-review--accept-each (proposals)
  "Apply PROPOSALS one after another in the background, up to a quit."
  (letrec ((ids (mapcar (lambda (proposal) (plist-get proposal :id)) proposals))
           (stored (org-agent-proposals))
           (done 0)
           (stop (lambda ()
                   (dolist (proposal (prog1 proposals (setq proposals nil)))
                     (setq org-agent-proposals-accepting
                           (remove (plist-get proposal :id) org-agent-proposals-accepting)))))
           (on-command (lambda () (when (eq this-command 'keyboard-quit) (funcall stop))))
           (after (lambda (failure)
                    (cond ((not failure) (cl-incf done))
                          ((string-prefix-p org-agent-quit-reason failure) (funcall stop)))
                    (funcall next)))
           (next (lambda ()
                   (if (not proposals)
                       (progn (remove-hook 'pre-command-hook watch)
                              (message "Done: %d of %d proposals" done (length ids))
                              (org-agent-review--update))
                     (unless (or (active-minibuffer-window) cursor-in-echo-area)
                       (let ((message-log-max nil))
                         (message "Accepting %d of %d… (%s stops)"
                                  (- (length ids) (length proposals) -1) (length ids)
                                  (substitute-command-keys "\\[keyboard-quit]"))))
                     (org-agent-review--accept-unchanged (pop proposals) stored after))))
           ;; Hooks are told apart with `equal', which would not end on these closures.
           (watch (make-symbol "org-agent-review--accept-each")))
    (fset watch on-command)
    (add-hook 'pre-command-hook watch)
    (setq org-agent-proposals-accepting (append ids org-agent-proposals-accepting))
    (funcall next)))

(defun org-agent-review--accept-unchanged (proposal stored then)
  "Apply PROPOSAL as `org-agent-review--accept' does with THEN, if it still waits.
STORED are the proposals that waited when the user accepted all.  They may have
rejected or amended this one since."
  (let ((id (plist-get proposal :id))
        (buffer (get-buffer org-agent-review--buffer)))
    (if (and (seq-some (lambda (waiting)
                         (and (equal (plist-get waiting :id) id)
                              (member waiting stored)))
                       (org-agent-proposals))
             (not (and buffer (assoc id (buffer-local-value 'org-agent-review--dropping buffer)))))
        (org-agent-review--accept proposal then)
      (run-at-time 0 nil (lambda ()
                           (setq org-agent-proposals-accepting
                                 (remove id org-agent-proposals-accepting))
                           (funcall then "it has changed"))))))

(defun org-agent-review--take-marked ()
  "Return the marked proposals, and unmark them."
  (prog1 (seq-filter (lambda (shown) (member (plist-get shown :id) org-agent-review--marked))
                     org-agent-review--shown)
    (when org-agent-review--marked
      (setq org-agent-review--marked nil)
      (org-agent-review--draw))))

(defun org-agent-review-mark (&optional all)
  "Mark or unmark the proposal at point, and go to the next.
With the prefix argument ALL, mark all or, if any is marked, none."
  (interactive "P" org-agent-review-mode)
  (let* ((proposal (org-agent-review-at-point))
         (id (plist-get proposal :id)))
    (setq org-agent-review--marked
          (cond (all (and (not org-agent-review--marked) (mapcar #'car (org-agent-review--starts))))
                ((member id org-agent-review--marked) (remove id org-agent-review--marked))
                (t (cons id org-agent-review--marked))))
    (org-agent-review--draw (and (not all) proposal))
    (unless all (ignore-error user-error (org-agent-review-next)))))

(defun org-agent-review-accept ()
  "Apply the proposal at point or, as one step for undo, those that are marked."
  (interactive nil org-agent-review-mode org-agent-ask-mode)
  (org-agent-link-require-kernel)
  (org-agent-review--check-settled)
  (let ((proposals (seq-remove (lambda (chosen) (member (plist-get chosen :id) org-agent-proposals-accepting))
                               (org-agent-review--without-members
                                (or (org-agent-review--take-marked) (list (org-agent-review-at-point)))))))
    (cond ((cdr proposals)
           (org-agent-proposals-join proposals)
           (org-agent-review--accept-each proposals))
          (proposals (org-agent-review--accept (car proposals))))))

(defun org-agent-review-accept-all ()
  "Apply every proposal in the buffer, one after another."
  (interactive nil org-agent-review-mode)
  (org-agent-link-require-kernel)
  (org-agent-review--check-settled)
  (let ((waiting (seq-remove (lambda (shown)
                               (member (plist-get shown :id) org-agent-proposals-accepting))
                             (org-agent-review--without-members org-agent-review--shown))))
    (cond ((not waiting) (user-error "Nothing is waiting"))
          ((not (cdr waiting)) (org-agent-review--accept (car waiting)))
          ((y-or-n-p (format "Accept all %d proposals? " (length waiting)))
           (org-agent-review--accept-each waiting)))))

(defun org-agent-review-reject (&optional reason)
  "Reject the proposal at point, or the marked ones, for REASON.
It will not be made again."
  (interactive (list (and current-prefix-arg (read-string "Because: ")))
               org-agent-review-mode org-agent-ask-mode)
  (org-agent-link-require-kernel)
  (dolist (proposal (mapcar #'org-agent-review--bare
                            (or (org-agent-review--take-marked) (list (org-agent-review-at-point)))))
    (org-agent-journal-record proposal "rejected" reason)
    (org-agent-proposals-remove (plist-get proposal :id))
    (org-agent-request 'settled (list :how "rejected" :proposal proposal :reason reason))))

(defun org-agent-review-reject-because (reason)
  "Reject the proposal at point, and give the agent a REASON to remember."
  (interactive (progn (org-agent-review-at-point) (list (read-string "Reject because: ")))
               org-agent-review-mode org-agent-ask-mode)
  (org-agent-review-reject reason))

(defun org-agent-review--change (proposal change)
  "Make CHANGE, a plist, to PROPOSAL, and return it as it then is."
  (org-agent-review--check-settled)
  (let ((amended (org-agent-review--request-now 'examine proposal :change change)))
    (when (equal (plist-get amended :verdict) "deny")
      (user-error "That cannot be done: %s" (string-join (plist-get amended :reasons) "; ")))
    (org-agent-review--store amended)
    amended))

(defun org-agent-review--amend (&rest change)
  "Make CHANGE, a plist, to the proposal and the edit at point."
  (org-agent-review--change (org-agent-review-at-point)
                            `(,@change :edit ,(get-text-property (point) 'org-agent-edit))))

(defun org-agent-review-choose (number)
  "Send the entry or the project at point to the place with this NUMBER instead."
  (interactive (list (- last-command-event ?0)) org-agent-review-mode)
  (let* ((proposal (org-agent-review-at-point))
         (place (plist-get (or (nth (1- number) (plist-get proposal :options))
                               (user-error "There is no place %d" number))
                           :place)))
    (if (org-agent-proposals-members proposal)
        (org-agent-review--change proposal (list :place place :edit 0))
      (org-agent-review--amend :place place))))

(defun org-agent-review--places (proposal)
  "Return the targets of the places on offer in PROPOSAL."
  (mapcar (lambda (option) (plist-get option :place)) (plist-get proposal :options)))

(defun org-agent-review--rename-project (proposal)
  "Ask for the title and the place of the project in PROPOSAL.  Return it amended."
  (let ((here (plist-get (car (org-agent-proposals-edits proposal)) :target))
        (title (string-trim (read-string "Title of the project: "
                                         (org-agent-proposals-project-title proposal)))))
    (when (string-empty-p title) (user-error "A project needs a title"))
    (org-agent-review--change
     proposal
     (list :edit 0 :title title
           :place (org-agent-place-read
                   (cons here (seq-remove (apply-partially #'org-agent-brief-same-place-p here)
                                          (org-agent-review--places proposal)))
                   "Start it under" (org-agent-proposals-members proposal))))))

(defun org-agent-review-start-project (proposal)
  "Ask for the title and the place of the project in PROPOSAL, and then apply it.
Return the id of its plan."
  (let* ((amended (org-agent-review--rename-project proposal))
         (warnings (org-agent-brief-warnings amended)))
    (when (and warnings (not (y-or-n-p (format "It asks, as %s.  Go ahead? " (string-join warnings "; ")))))
      (user-error "It waits in the review"))
    (org-agent-link-wait
     (lambda (then failed)
       (org-agent-review--accept amended (lambda (failure) (funcall (if failure failed then) failure)))))
    (plist-get amended :id)))

(defun org-agent-review-place ()
  "Choose any other place for the proposal at point, and a title for a new project.
On the line of one of the project's entries, choose a place for that alone."
  (interactive nil org-agent-review-mode)
  (let ((proposal (org-agent-review-at-point)))
    (if (and (org-agent-proposals-members proposal)
             (not (plist-get (nth (or (get-text-property (point) 'org-agent-edit) 0)
                                  (org-agent-proposals-edits proposal))
                             :to)))
        (org-agent-review--rename-project proposal)
      (org-agent-review--amend :place (org-agent-place-read (org-agent-review--places proposal))))))

(defun org-agent-review--date ()
  "Return the date of the edit at point, or else the first in its proposal."
  (let ((edits (org-agent-proposals-edits (org-agent-review-at-point))))
    (seq-some (lambda (edit) (seq-some (lambda (key) (plist-get edit key)) '(:date :scheduled :deadline)))
              (cons (nth (or (get-text-property (point) 'org-agent-edit) 0) edits) edits))))

(defun org-agent-review-date ()
  "Choose another date for the proposal, or for the edit, at point.
As in `org-schedule', the prompt starts from the date and time that it has."
  (interactive nil org-agent-review-mode)
  (defvar org-end-time-was-given)
  (let* ((old (org-agent-review--date))
         (words (cdr (and old (split-string old))))
         (time (seq-find (apply-partially #'string-search ":") words))
         (org-end-time-was-given nil)
         (date (save-excursion
                 (org-read-date nil nil nil nil (and old (org-time-string-to-time old)) time))))
    (org-agent-review--amend
     :date (string-join (cons (concat date (and org-end-time-was-given "-") org-end-time-was-given)
                              (remq time words))
                        " "))))

(defun org-agent-review-drop ()
  "Drop the edit at point from its proposal or, on a file's line, all its edits."
  (interactive nil org-agent-review-mode)
  (let* ((edit (get-text-property (point) 'org-agent-edit))
         (edits (or (and edit (list edit)) (get-text-property (point) 'org-agent-edits)
                    (user-error "Put point on the line of the edit to drop; TAB shows the edits"))))
    (when (member (plist-get (org-agent-review-at-point) :id) org-agent-proposals-accepting)
      (user-error "This proposal is being applied"))
    (if (get-text-property (point) 'org-agent-file)
        (org-agent-review--drop-soon (org-agent-review-at-point) edits)
      (org-agent-review--amend))))

(defun org-agent-review-visit ()
  "Show the entry of the proposal, edit or file at point in another window."
  (interactive nil org-agent-review-mode)
  (let ((edit (get-text-property (point) 'org-agent-edit))
        (file (get-text-property (point) 'org-agent-file)))
    (org-agent-place-visit
     (if (and file (not edit))
         (list :file (plist-get file :name))
       (plist-get (nth (or edit 0) (org-agent-proposals-edits (org-agent-review-at-point)))
                  :target)))))

(defun org-agent-review--whole-diff (proposal)
  "Return the whole diff of PROPOSAL as a list of pages, since it may be long."
  (cl-loop for page = (org-agent-review--request-now 'diff proposal :from from)
           for digest = (plist-get page :digest) then digest
           unless (equal digest (plist-get page :digest))
           do (user-error "The files have changed meanwhile; try again")
           collect (plist-get page :text)
           sum (length (plist-get page :text)) into from
           while (< from (plist-get page :length))))

(defun org-agent-review-diff ()
  "Show the whole diff of the proposal at point in another window."
  (interactive nil org-agent-review-mode org-agent-ask-mode)
  (let ((pages (org-agent-review--whole-diff (org-agent-review-at-point)))
        (inhibit-read-only t))
    (when (equal pages '("")) (user-error "This proposal has no diff to show"))
    (pop-to-buffer (get-buffer-create "*org-agent diff*"))
    (erase-buffer)
    (buffer-disable-undo)
    (save-excursion (apply #'insert pages))
    (diff-mode)
    (view-mode-enter nil #'kill-buffer)))

(defun org-agent-review-toggle ()
  "Hide or show the details of the proposal at point, or of the file at point."
  (interactive nil org-agent-review-mode)
  (let ((id (plist-get (org-agent-review-at-point) :id))
        (name (plist-get (get-text-property (point) 'org-agent-file) :name)))
    (cl-flet ((toggled (item items) (if (member item items) (remove item items) (cons item items))))
      (if (not name)
          (setq org-agent-review--open (toggled id org-agent-review--open))
        (goto-char (previous-single-property-change (1+ (point)) 'org-agent-file))
        (setf (alist-get id org-agent-review--unfolded nil t #'equal)
              (toggled name (cdr (assoc id org-agent-review--unfolded)))))))
  (org-agent-review--draw (org-agent-review-at-point)))

(defun org-agent-review-next ()
  "Go to the next proposal."
  (interactive nil org-agent-review-mode)
  (goto-char (or (seq-find (apply-partially #'< (point)) (mapcar #'cdr (org-agent-review--starts)))
                 (user-error "This is the last proposal"))))

(defun org-agent-review-previous ()
  "Go to the start of this proposal, or of the previous one."
  (interactive nil org-agent-review-mode)
  (goto-char (or (seq-find (apply-partially #'> (point))
                           (nreverse (mapcar #'cdr (org-agent-review--starts))))
                 (user-error "This is the first proposal"))))

(defun org-agent-review-refresh (&rest _)
  "Decide each proposal afresh, and drop those that you have dealt with."
  (interactive nil org-agent-review-mode)
  (setq org-agent-review--failures nil)
  (org-agent-outdated-check)
  (org-agent-review--update))

(define-derived-mode org-agent-review-mode special-mode "Review"
  "Accept, change or reject what the agent proposes.

\\{org-agent-review-mode-map}"
  :interactive nil
  (add-hook 'post-command-hook #'org-agent-review--examine nil t)
  (setq-local revert-buffer-function #'org-agent-review-refresh
              word-wrap t
              wrap-prefix "  ")
  (org-agent-ui-offer-keys "TAB" "diff" "a" "accept" "A" "all" "m" "mark" "r" "reject" "e" "revise"
                           "1-5 w" "place" "t" "date" "?" "keys"))

;;;###autoload
(defun org-agent-review ()
  "Show the proposals that wait for you, each in a line that unfolds to its diff."
  (interactive)
  (pop-to-buffer org-agent-review--buffer)
  (unless (derived-mode-p 'org-agent-review-mode) (org-agent-review-mode))
  (goto-char (point-min))
  (org-agent-review-refresh))

(defun org-agent-review-latest ()
  "Show the review, with point on the proposal that came last."
  (org-agent-review)
  (when-let* ((latest (car (last (org-agent-review--starts)))))
    (cl-pushnew (car latest) org-agent-review--open :test #'equal)
    (goto-char (cdr latest))
    (org-agent-review--draw)))

(defun org-agent-review--follow-kernel ()
  "Look at the proposals again when a kernel is ready."
  (when (eq org-agent-link-state 'ready)
    (org-agent-review--update)))

(defun org-agent-review-setup ()
  "Keep the review current."
  (add-hook 'org-agent-proposals-changed-hook #'org-agent-review--update)
  (add-hook 'org-agent-link-state-hook #'org-agent-review--follow-kernel))

(defun org-agent-review-teardown ()
  "Stop keeping the review current."
  (remove-hook 'org-agent-proposals-changed-hook #'org-agent-review--update)
  (remove-hook 'org-agent-link-state-hook #'org-agent-review--follow-kernel))

(org-agent-register-setup #'org-agent-review-setup #'org-agent-review-teardown)

(provide 'org-agent-review)
;;; org-agent-review.el ends here
